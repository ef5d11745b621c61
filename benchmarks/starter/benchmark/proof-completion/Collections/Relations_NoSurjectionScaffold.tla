---- MODULE Relations_NoSurjectionScaffold ----
EXTENDS TLAPS

Injective(f, S) == \A a, b \in S : f[a] = f[b] => a = b
Compose(g, f, S) == [a \in S |-> g[f[a]]]
Onto(f, S, T) == \A t \in T : \E a \in S : f[a] = t

THEOREM ComposeInjective ==
  ASSUME NEW S, NEW T, NEW U, NEW f \in [S -> T], NEW g \in [T -> U],
         Injective(f, S), Injective(g, T)
  PROVE  Injective(Compose(g, f, S), S)
PROOF OMITTED
====
