---- MODULE Transfer_StepConserves ----
EXTENDS Transfer_StepConservesScaffold
LEMMA StepConserves == Conserved /\ [Next]_vars => Conserved'
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
