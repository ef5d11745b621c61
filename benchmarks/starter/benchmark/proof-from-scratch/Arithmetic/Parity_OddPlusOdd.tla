---- MODULE Parity_OddPlusOdd ----
EXTENDS Parity_OddPlusOddDefs

LOCAL INSTANCE TLAPS
LOCAL NatInductionLib == INSTANCE NaturalsInduction
LOCAL FiniteSetTheoremsLib == INSTANCE FiniteSetTheorems
LOCAL WellFoundedInductionLib == INSTANCE WellFoundedInduction

\* BEGIN AGENT HELPERS
\* END AGENT HELPERS
THEOREM OddPlusOdd == \A m, n \in Int : Odd(m) /\ Odd(n) => Even(m + n)
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
