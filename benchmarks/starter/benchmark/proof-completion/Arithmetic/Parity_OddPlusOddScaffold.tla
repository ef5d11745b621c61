---- MODULE Parity_OddPlusOddScaffold ----
EXTENDS Integers, TLAPS

Even(n) == \E k \in Int : n = 2 * k
Odd(n) == \E k \in Int : n = 2 * k + 1

THEOREM EvenPlusOne == \A n \in Int : Even(n) => Odd(n + 1)
PROOF OMITTED
====
