"""How the first release's firmware judged milk. Its stored results are audited by its own rules."""

from milkspec_head import assessment


def first_release_findings(
    readings: "assessment.Readings", limits: dict[str, dict[str, float]], is_retest: bool
) -> list[str]:
    """Enough of them to give the verdict."""
    judged = [(reading, limit) for name, limit in limits.items() if (reading := readings.get(name))]
    return [_finding(*each, is_retest) for each in judged] or ["unjudged"]


def _finding(reading: list[float], limit: dict[str, float], is_retest: bool) -> str:
    value, low, high = reading
    least, most = limit.get("min", low), limit.get("max", high)
    half_width = (high - low) / 2
    if least <= low and high <= most:
        return "within"
    if high < least or low > most:
        return "low" if is_retest or max(least - high, low - most) > half_width / 2 else "likely"
    if half_width > limit["resolution"]:
        if max(least - value, value - most) <= max(high - value, value - low) / 2:
            return "within"
        return "still_likely" if is_retest else "likely"
    if not is_retest:
        return "near"
    return "within" if least <= value <= most else "still_near"
