---- MODULE Relations_ComposeInjective ----
EXTENDS Relations_ComposeInjectiveScaffold
THEOREM ComposeInjective ==
  ASSUME NEW S, NEW T, NEW U, NEW f \in [S -> T], NEW g \in [T -> U],
         Injective(f, S), Injective(g, T)
  PROVE  Injective(Compose(g, f, S), S)
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
