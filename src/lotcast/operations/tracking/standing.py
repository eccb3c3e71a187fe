"""Where a version stands, as the tags that the gate left on it tell."""

import re
from collections.abc import Mapping

#: On a version that a person took out of service: how they did.
REJECTED = "gate_rejected"
#: On the best few versions that wait: 1 for the best.
RANK = "rank"
AWAITS_APPROVAL = "awaits approval"
_APPROVAL = re.compile(r" It awaits approval: `[^`]*`\.$")


def ask_approval(reason: str, name: str, number: int) -> str:
    """The gate's reason for a version that passed, but that only a person may promote."""
    return f"{reason} It {AWAITS_APPROVAL}: `lotcast promote {name} --version {number}`."


def finding(reason: str) -> str:
    """The gate's reason without the call for approval, which does not stay true."""
    return _APPROVAL.sub("", reason)


def awaits_approval(reason: str) -> bool:
    """Whether this is the reason of a version that passed, and waits for a person."""
    return finding(reason) != reason


def promoted_by_hand(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags to change on a version that holds the alias `champion` without the gate's doing."""
    if tags.get("gate_decision", "promoted") == "promoted":
        return {}
    reason = tags.get("gate_reason", "")
    how = "Approved by hand." if awaits_approval(reason) else "Chosen by hand. The gate's finding:"
    return {"gate_decision": "promoted", "gate_reason": f"{how} {finding(reason)}"}


def status(tags: Mapping[str, str], is_champion: bool) -> str:
    """A few words, such as "champion", "awaits approval" or "failed: not better"."""
    if is_champion:
        return "champion"
    if REJECTED in tags:
        return tags[REJECTED]
    if "gate_decision" not in tags:
        return "not judged"
    if tags["gate_decision"] == "promoted":
        return "former champion"
    if awaits_approval(tags.get("gate_reason", "")):
        return AWAITS_APPROVAL if RANK in tags else "superseded"
    match cause := tags.get("gate_cause"):
        case None:
            return "failed"
        case "too little evidence":
            return f"undecided: {cause}"
        case "manual":
            return "held back"
    return f"failed: {cause}"
