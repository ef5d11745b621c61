---- MODULE Transfer_NeverOverdrawn ----
EXTENDS Transfer_NeverOverdrawnScaffold
THEOREM NeverOverdrawn == Spec => []Bounded
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
