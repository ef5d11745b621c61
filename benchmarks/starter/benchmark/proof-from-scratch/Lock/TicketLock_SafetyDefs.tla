---- MODULE TicketLock_SafetyDefs ----
EXTENDS Integers

CONSTANT Procs
VARIABLES pc, ticket, next, serving
vars == <<pc, ticket, next, serving>>

Init == /\ pc = [p \in Procs |-> "idle"]
        /\ ticket = [p \in Procs |-> 0]
        /\ next = 0
        /\ serving = 0

Draw(p) == /\ pc[p] = "idle"
           /\ pc' = [pc EXCEPT ![p] = "waiting"]
           /\ ticket' = [ticket EXCEPT ![p] = next]
           /\ next' = next + 1
           /\ UNCHANGED serving

Enter(p) == /\ pc[p] = "waiting"
            /\ ticket[p] = serving
            /\ pc' = [pc EXCEPT ![p] = "inside"]
            /\ UNCHANGED <<ticket, next, serving>>

Leave(p) == /\ pc[p] = "inside"
            /\ pc' = [pc EXCEPT ![p] = "idle"]
            /\ serving' = serving + 1
            /\ UNCHANGED <<ticket, next>>

Next == \E p \in Procs : Draw(p) \/ Enter(p) \/ Leave(p)
Spec == Init /\ [][Next]_vars

Exclusion == \A p, q \in Procs : pc[p] = "inside" /\ pc[q] = "inside" => p = q
====
