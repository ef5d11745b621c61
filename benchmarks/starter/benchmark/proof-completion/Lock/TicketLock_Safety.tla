---- MODULE TicketLock_Safety ----
EXTENDS TicketLock_SafetyScaffold
THEOREM Safety == Spec => []Exclusion
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
