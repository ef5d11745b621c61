---- MODULE Parity_EvenPlusOne ----
EXTENDS Parity_EvenPlusOneScaffold
THEOREM EvenPlusOne == \A n \in Int : Even(n) => Odd(n + 1)
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
