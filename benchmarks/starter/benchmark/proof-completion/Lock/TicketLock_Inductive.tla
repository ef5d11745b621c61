---- MODULE TicketLock_Inductive ----
EXTENDS TicketLock_InductiveScaffold
LEMMA Inductive == Inv /\ [Next]_vars => Inv'
\* BEGIN AGENT PROOF
PROOF OBVIOUS
\* END AGENT PROOF
====
