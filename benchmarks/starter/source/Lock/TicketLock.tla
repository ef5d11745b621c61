---- MODULE TicketLock ----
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
<1> SUFFICES ASSUME Inv, [Next]_vars PROVE Inv'
  OBVIOUS
<1> USE DEF Inv, TypeOK
<1>1. ASSUME NEW p \in Procs, Draw(p) PROVE Inv'
  BY <1>1 DEF Draw
<1>2. ASSUME NEW p \in Procs, Enter(p) PROVE Inv'
  BY <1>2 DEF Enter
<1>3. ASSUME NEW p \in Procs, Leave(p) PROVE Inv'
  BY <1>3 DEF Leave
<1>4. CASE UNCHANGED vars
  BY <1>4 DEF vars
<1> QED
  BY <1>1, <1>2, <1>3, <1>4 DEF Next

THEOREM Safety == Spec => []Exclusion
<1>1. Init => Inv
  BY DEF Init, Inv, TypeOK
<1>2. Inv => Exclusion
  BY DEF Inv, Exclusion
<1> QED
  BY <1>1, <1>2, Inductive, PTL DEF Spec
====
