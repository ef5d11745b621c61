---- MODULE Relations_NoSurjectionDefs ----
Injective(f, S) == \A a, b \in S : f[a] = f[b] => a = b
Compose(g, f, S) == [a \in S |-> g[f[a]]]
Onto(f, S, T) == \A t \in T : \E a \in S : f[a] = t
====
