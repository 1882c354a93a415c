// Why something stays out of a prompt, in plain words.

import { words } from "./format.js";

const REASONS = {
  superseded: "Replaced by a correction",
  over_budget: "No room in the budget",
  outside_window: "Older than the window",
  not_relevant: "No bearing on this message",
  duplicate: "Already in the prompt",
  blank: "Empty",
  orphaned: "A tool's result with no call",
  forgotten: "Forgotten on request",
  exposed: "May repeat something forgotten",
  retracted: "Its source was edited away",
  rejected: "Marked as wrong",
  ended: "No longer holds",
  outranked: "Disputes what the application vouched for",
  faded: "Unused for too long",
  sensitive: "Private, and not asked about",
  transient: "A passing mood",
  unsupported: "Not borne out by the user's words",
  unverified: "Could not be verified",
  no_provenance: "Cites no message",
  low_confidence: "Proposed with too little confidence",
  overridden: "Overridden by a narrower scope",
};

export const reasonText = (reason) => REASONS[reason] ?? words(reason);
