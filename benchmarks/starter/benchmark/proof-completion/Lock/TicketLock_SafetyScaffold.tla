---- MODULE TicketLock_SafetyScaffold ----
EXTENDS Integers, TLAPS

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

TypeOK == /\ pc \in [Procs -> {"idle", "waiting", "inside"}]
          /\ ticket \in [Procs -> Nat]
          /\ next \in Nat
          /\ serving \in Nat

Inv == /\ TypeOK
       /\ \A p \in Procs : pc[p] # "idle" => ticket[p] < next
       /\ \A p \in Procs : pc[p] = "inside" => ticket[p] = serving
       /\ \A p, q \in Procs : pc[p] # "idle" /\ pc[q] # "idle" /\ ticket[p] = ticket[q] => p = q

LEMMA Inductive == Inv /\ [Next]_vars => Inv'
PROOF OMITTED
====
