---- MODULE Parity_OddPlusOddDefs ----
EXTENDS Integers

Even(n) == \E k \in Int : n = 2 * k
Odd(n) == \E k \in Int : n = 2 * k + 1
====
