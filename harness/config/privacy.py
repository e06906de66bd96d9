"""Whether images and single replies may be shown. Aggregates always may."""

from harness.config.values import Config

# A stored config may be someone else's, so it never shows a person or sends a run anywhere: only a command line can.
PRIVATE = ("report.individuals=false", "wandb.mode=disabled", "wandb.replies_about_real_people=false")


def may_show(config: Config, *, real_people: bool) -> bool:
    """In a report on this machine."""
    return not real_people or config["report"]["individuals"] is True


def may_upload(config: Config, *, shown: bool) -> bool:
    """To W&B. `report.individuals` opens the local report alone, so what it has `shown` stays here."""
    return (shown and not config["report"]["individuals"]) or config["wandb"]["replies_about_real_people"] is True
