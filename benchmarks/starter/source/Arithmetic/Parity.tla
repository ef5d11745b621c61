---- MODULE Parity ----
EXTENDS Integers, TLAPS

Even(n) == \E k \in Int : n = 2 * k
Odd(n) == \E k \in Int : n = 2 * k + 1

THEOREM EvenPlusOne == \A n \in Int : Even(n) => Odd(n + 1)
  BY DEF Even, Odd

THEOREM OddPlusOdd == \A m, n \in Int : Odd(m) /\ Odd(n) => Even(m + n)
<1> SUFFICES ASSUME NEW a \in Int, NEW b \in Int
             PROVE  Even((2 * a + 1) + (2 * b + 1))
  BY DEF Odd
<1>1. (2 * a + 1) + (2 * b + 1) = 2 * (a + b + 1) /\ a + b + 1 \in Int
  OBVIOUS
<1> QED
  BY <1>1, Zenon DEF Even
====
