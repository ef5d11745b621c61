---- MODULE Relations ----
EXTENDS TLAPS

Injective(f, S) == \A a, b \in S : f[a] = f[b] => a = b
Compose(g, f, S) == [a \in S |-> g[f[a]]]
Onto(f, S, T) == \A t \in T : \E a \in S : f[a] = t

THEOREM ComposeInjective ==
  ASSUME NEW S, NEW T, NEW U, NEW f \in [S -> T], NEW g \in [T -> U],
         Injective(f, S), Injective(g, T)
  PROVE  Injective(Compose(g, f, S), S)
  BY DEF Injective, Compose

THEOREM NoSurjection == \A S : \A f \in [S -> SUBSET S] : ~Onto(f, S, SUBSET S)
<1> SUFFICES ASSUME NEW S, NEW f \in [S -> SUBSET S], Onto(f, S, SUBSET S)
             PROVE  FALSE
  OBVIOUS
<1> DEFINE Outsiders == {a \in S : a \notin f[a]}
<1>1. PICK a \in S : f[a] = Outsiders
  BY Zenon DEF Onto
<1> QED
  BY <1>1
====
