---- MODULE Transfer_NeverOverdrawn ----
EXTENDS Transfer_NeverOverdrawnDefs

LOCAL INSTANCE TLAPS
LOCAL NatInductionLib == INSTANCE NaturalsInduction
LOCAL FiniteSetTheoremsLib == INSTANCE FiniteSetTheorems
LOCAL WellFoundedInductionLib == INSTANCE WellFoundedInduction

\* BEGIN AGENT HELPERS
\* END AGENT HELPERS
THEOREM NeverOverdrawn == Spec => []Bounded
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
