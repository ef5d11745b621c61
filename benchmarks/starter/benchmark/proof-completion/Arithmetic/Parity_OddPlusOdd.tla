---- MODULE Parity_OddPlusOdd ----
EXTENDS Parity_OddPlusOddScaffold
THEOREM OddPlusOdd == \A m, n \in Int : Odd(m) /\ Odd(n) => Even(m + n)
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
