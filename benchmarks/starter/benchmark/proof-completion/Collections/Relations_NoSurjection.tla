---- MODULE Relations_NoSurjection ----
EXTENDS Relations_NoSurjectionScaffold
THEOREM NoSurjection == \A S : \A f \in [S -> SUBSET S] : ~Onto(f, S, SUBSET S)
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
