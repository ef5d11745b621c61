---- MODULE Transfer_StepConservesScaffold ----
EXTENDS Integers, TLAPS

CONSTANT Total
ASSUME TotalIsNat == Total \in Nat

VARIABLES left, right
vars == <<left, right>>

Init == left = Total /\ right = 0
Give == left > 0 /\ left' = left - 1 /\ right' = right + 1
Take == right > 0 /\ left' = left + 1 /\ right' = right - 1
Next == Give \/ Take
Spec == Init /\ [][Next]_vars

Conserved == left \in Nat /\ right \in Nat /\ left + right = Total
Bounded == right <= Total
====
