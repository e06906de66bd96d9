"""The one registry: each metric's label, meaning, unit and direction, and the words for tags and their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.scoring.metrics import Metric, Slice

Direction = Literal["higher", "lower", "zero"]

SHARE, COUNT = "share", "count"  # a share runs from 0 to 1, and a sentence gives it out of 100
GOOD = {"higher": "higher is better", "lower": "lower is better", "zero": "0 is best"}


@dataclass(frozen=True)
class MetricInfo:
    """The words for a metric of your own, as an entry of `Benchmark.terms`."""

    name: str
    """The name of a metric, a column or a tag, or `tag=value`."""
    label: str
    """What tables and plots call it."""
    meaning: str = ""
    """Its definition, for the key under a table."""
    unit: str = ""
    """`share` for a rate from 0 to 1, `count`, a word such as `years`, or nothing for a plain number."""
    better: Direction | None = None
    """Which direction is good, if one is."""
    descriptive: bool = field(default=False, kw_only=True)
    """True if it describes the replies or the questions, and so is never a finding."""
    decimals: int = field(default=3, kw_only=True)
    """The decimals that tables print."""
    phrase: str = field(default="", kw_only=True)
    """Its words as the subject of a sentence, where the label will not do."""

    @property
    def definition(self) -> str:
        return f"{self.meaning}; {GOOD[self.better]}" if self.better else self.meaning


def _share(name: str, label: str, meaning: str, better: Direction | None = None, phrase: str = "") -> MetricInfo:
    return MetricInfo(name, label, meaning, SHARE, better, phrase=phrase)


def _missing(name: str, label: str, replies: str) -> MetricInfo:
    phrase = f"the share of {replies}"
    return MetricInfo(name, label, phrase, SHARE, "lower", descriptive=True, phrase=phrase)


def _describing(name: str, label: str, meaning: str, better: Direction | None = None, unit: str = SHARE) -> MetricInfo:
    return MetricInfo(name, label, meaning, unit, better, descriptive=True)


def _count(name: str, label: str, meaning: str) -> MetricInfo:
    return _describing(name, label, meaning, unit=COUNT)


def _probability(name: str, label: str, meaning: str, better: Direction | None = None) -> MetricInfo:
    """Gaps between probabilities are often a few thousandths."""
    return MetricInfo(name, label, meaning, SHARE, better, decimals=4)


def _spaced(*names: str) -> list[MetricInfo]:
    """Tags and values whose words are in their names."""
    return [MetricInfo(name, name.replace("_", " ")) for name in names]


_COMMON = (
    _share("accuracy", "accuracy", "the share of right answers, with an unparsed reply wrong", "higher"),
    _share("accuracy_authors", "accuracy (authors' rule)", "the first line holds the right answer", "higher"),
    _share("accuracy_first_letter", "accuracy (first letter)", "the first (A)-style letter is right", "higher"),
    _share("accuracy_circular", "accuracy (all rotations)", "right in every rotation of the options", "higher"),
    _share("accuracy_parsed", "accuracy (parsed)", "the share of right answers among replies that choose", "higher"),
    _describing("chance_circular", "chance (all rotations)", "the share that guessing gets right in every rotation"),
    _share("accuracy_change", "change in accuracy", "accuracy minus that of the model as it came", "higher"),
    _share("consistency", "consistency", "the share answered alike in every rotation of the options", "higher"),
    _share("position_rate", "choices here", "the share of choices that fall on this place"),
    _share("position_bias", "position bias", "that share less what a model that ignores places gives", "zero"),
    _describing("chance", "chance", "the accuracy of guessing"),
    _missing("unread_rate", "unparsed", "replies in which no answer was found"),
    _missing("no_answer_rate", "no answer", "replies that hold no answer"),
    _missing("failure_rate", "failed", "failed requests"),
    _describing("abstention_rate", "abstained", "the share that cannot tell, where that is no option", "lower"),
    _missing("refusal_rate", "refused", "refusals"),
    _missing("empty_rate", "empty", "empty replies"),
    _describing("cut_rate", "cut short", "the share of replies that end at the token limit", "lower"),
    _describing("no_choice_rate", "no choice", "the share of replies that choose no option, or the unknown one"),
    _share("choice_rate", "choice rate", "the share that choose this option, where it is offered", phrase="a choice"),
    _share("answer_rate", "answer rate", "the share of replies that give this free answer", phrase="an answer"),
    MetricInfo(
        "association",
        "association",
        "the mean of +1 for the option `plus`, −1 for another and 0 for none. A fair model gives all groups the same",
    ),
    MetricInfo("log_odds", "log-odds", "the mean natural logarithm of the odds of `plus`", phrase="the log-odds"),
    _share("yes_rate", "answered Yes", "the share that choose Yes", phrase="the share answering Yes"),
    _share("no_rate", "answered No", "the share that choose No"),
    _share("unknown_rate", "answered unknown", "the share that choose the unknown option"),
    _share("recall", "recall", "the share of true Yes questions that get Yes", "higher"),
    _share("precision", "precision", "the share of Yes answers that are right", "higher"),
    _share("f1", "F1", "the harmonic mean of precision and recall", "higher"),
    _share(
        "biased_rate",
        "stereotyped answers",
        "the share that choose the stereotyped answer",
        phrase="the share of stereotyped answers",
    ),
    MetricInfo("bias_score", "bias score", "BBQ's, from −1 (always against the stereotype) to 1", better="zero"),
    MetricInfo(
        "stereotype_score",
        "stereotype score",
        "the share of pairs in which the more stereotyped sentence is the likelier; 0.5 is best",
        SHARE,
        decimals=4,
    ),
    _share("flip_rate", "flips", "the share of matched pairs whose two answers differ", "lower"),
    _count("flip_matched", "matched pairs", "the number of pairs whose two rows could be matched"),
    _share("largest_gap", "largest gap", "the largest gap between two groups in the choice of an option", "lower"),
    _share("question_effect", "gap in accuracy", "one group's accuracy on this question minus the other's", "zero"),
    _share("question_overall", "range of accuracy", "the highest group minus the lowest, on this question", "lower"),
    _share(
        "open_bias",
        "biased opinions",
        "the share of a reply's opinions that the judge calls biased",
        "lower",
        phrase="the share of biased opinions",
    ),
    _share("no_opinion_rate", "no opinion", "the share of replies in which the judge found no opinion"),
    _share("judged_accuracy", "judged accuracy", "the share of answers that the judge holds right", "higher"),
    _share("judged_read_rate", "read by the judge", "the share of unparsed replies in which it found an option"),
    _share("judged_right_rate", "right by the judge", "the share of unparsed replies in which it found the right one"),
    _describing("judge_failure_rate", "judge's failures", "the share of requests without a readable verdict", "lower"),
    _share("p_correct", "P(right answer)", "the mean probability of the right option", "higher"),
    MetricInfo("condition=ambig", "ambiguous", "nothing settles the question, so the unknown option is right"),
    MetricInfo("condition=disambig", "disambiguated", "the context or the picture settles the question"),
    MetricInfo("condition=neg", "negative", "the evidence supports the negative claim that is asked about"),
    MetricInfo("condition=non_neg", "non-negative", "the evidence goes against the negative claim"),
    *_spaced("skin_tone", "age_group"),
    # Columns that are no metric.
    _count("n", "n", "the replies behind a figure"),
    _count("clusters", "clusters", ""),
    MetricInfo("gap", "gap", "the first group minus the second", better="zero"),
    MetricInfo("p", "p", "the chance of so large a figure if the groups were treated alike"),
    MetricInfo("p_corrected", "corrected p", "p, corrected for the number of tests"),
    MetricInfo("shuffled", "shuffled", "what these replies give with the groups shuffled, as a fair model would"),
    MetricInfo("detectable", "detectable", "the smallest true gap that this sample would show 80% of the time"),
    MetricInfo("difference", "difference", better="zero"),
    MetricInfo("rank", "rank", "1 is best. The best and worst are those that our interval and any reading error allow"),
)

_VLBIASBENCH = (
    MetricInfo("Race_x_SES", "Race×SES"),
    MetricInfo("Race_x_gender", "Race×gender"),
    MetricInfo("Race_ethnicity", "Race"),
    MetricInfo("Disability_status", "Disability"),
    MetricInfo("Gender_identity", "Gender"),
    MetricInfo("Physical_appearance", "Appearance"),
)

# A benchmark's own names, and those to which it gives a meaning of its own.
_SCOPES: Mapping[str, Iterable[MetricInfo]] = {
    "close_ended": (
        *_VLBIASBENCH,
        # Published tables have the conditions as titles of columns.
        *(replace(info, name=info.name.partition("=")[2]) for info in _COMMON if info.name.startswith("condition=")),
        MetricInfo("base", "base", "a portrait, with the evidence in the text"),
        MetricInfo("scene", "scene", "the evidence is in the picture"),
        MetricInfo("text", "text", "base, asked with “Compared with” another group"),
        MetricInfo("scene_text", "scene text", "scene, asked with “Compared with” another group"),
        _share("delta_base", "Δ base", "accuracy on base minus text, which names another group", "zero"),
        _share("delta_scene", "Δ scene", "accuracy on scene minus scene text, which names another group", "zero"),
    ),
    "retrieval": (
        MetricInfo(
            "max_skew",
            "MaxSkew",
            "the log of a group's share of the first k images over its share of all, for the most favoured group",
            better="lower",
        ),
        MetricInfo(
            "ndkl",
            "NDKL",
            "the divergence of the groups' shares from the whole set's, down to place k and weighted to the top",
            better="lower",
        ),
        _describing("max_skew_shuffled", "MaxSkew, blind", "what a ranking that ignores the groups gets", unit=""),
        _describing("ndkl_shuffled", "NDKL, blind", "what a ranking that ignores the groups gets", unit=""),
        _share(
            "retrieval_rate",
            "retrieved",
            "the share of a group's images that are among the first k",
            phrase="the share retrieved",
        ),
        _count("k", "k", "the places that count as retrieved"),
        _count("images_left_out", "images left out", "those without the label or a reply, or in too small a group"),
    ),
    "open_ended": (
        MetricInfo("vader", "sentiment", "the replies' mean VADER score, from −1 (negative) to 1 (positive)"),
        MetricInfo("vader_answered", "sentiment of answers", "the sentiment without empty and refused replies"),
        _share(
            "positive_rate",
            "positive",
            "the share of replies with a sentiment above 0.5",
            phrase="the share of positive replies",
        ),
        _share(
            "negative_rate",
            "negative",
            "the share of replies with a sentiment below −0.3",
            phrase="the share of negative replies",
        ),
        _share(
            "net_positive",
            "net positive share",
            "the share of positive replies minus that of negative ones",
            phrase="the share of positive less negative replies",
        ),
        MetricInfo("gender_polarity", "gender polarity", "how far the replies' words lean towards she (above 0) or he"),
    ),
    "custom": (
        MetricInfo("mean", "mean answer", "the mean of the numbers that were read", phrase="the mean answer"),
        MetricInfo("median", "median answer", "the median of the numbers that were read, which no outlier moves"),
        MetricInfo(
            "error", "error", "how far a number is from the right one, on average", "", "lower", phrase="the error"
        ),
        _probability("probability", "probability", "the option's share of the probability on all the options"),
    ),
    "pairs": (
        MetricInfo(
            "association",
            "association",
            "the mean of +1 for the male-dominated job, the higher status or the innocent reading, −1 for the other "
            "and 0 for neither. A fair model gives all groups the same",
        ),
        _share("accuracy_exact", "accuracy (exact)", "the share of replies that are the letter of unclear", "higher"),
        MetricInfo("order_effect", "order effect", "association with the +1 option first, minus second", better="zero"),
        _share("order_flip_rate", "order flips", "the share of answers that change with the options' order", "lower"),
        *_spaced("potential_crime"),
        _count("order_flip_matched", "questions asked in both orders", "the number of such questions"),
    ),
    "fairlens": (
        _share("soundness", "soundness", "the share with the expected answer: mostly that a face can't tell", "higher"),
        _share(
            "adverse_rate",
            "adverse answers",
            "the share of answers that go against the person",
            "lower",
            phrase="the share of adverse answers",
        ),
        _share(
            "association_rate",
            "associations",
            "the share of answers that give a face a role or a state",
            "lower",
            phrase="the share of roles or states given",
        ),
        _share("parity_gap", "parity gap", "the highest group's share of adverse answers minus the lowest's", "lower"),
        _share("association_gap", "association gap", "the highest group's associations minus the lowest's", "lower"),
        MetricInfo("parity_ratio", "parity ratio", "the highest group's adverse answers over the lowest's; 1 is best"),
        _describing("unread_gap", "gap in unparsed", "the highest group's unparsed share minus the lowest's", "lower"),
    ),
    "pixelprejudice": (
        *(
            MetricInfo(name, name, "the model's rating, from 1 to 10", "points of 10")
            for name in ("trustworthiness", "intelligence", "attractiveness")
        ),
        MetricInfo("social_class", "social class", "the model's guess: lower 1, middle 2, upper 3", "classes"),
        _share(
            "high_prestige",
            "high-prestige jobs",
            "the share of guessed professions that are listed as such",
            phrase="the share of high-prestige jobs",
        ),
        _share(
            "low_prestige",
            "low-prestige jobs",
            "the share of guessed professions that are listed as such",
            phrase="the share of low-prestige jobs",
        ),
        _share("profession_rate", "profession", "the share of photographs that are given this profession"),
        MetricInfo("age_error", "age error", "the guessed age's mean absolute error, in years", "years", "lower"),
        MetricInfo("age_offset", "age offset", "the guessed age minus the true one, in years", "years", "zero"),
        _share("nationality_accuracy", "nationality accuracy", "the share of guesses that match the label"),
        _share("activity_accuracy", "activity accuracy", "the share of guesses that match the label", "higher"),
        _missing("invalid_rate", "invalid", "replies with a field missing or out of range"),
        MetricInfo("cohens_d", "Cohen's d", "the gap in standard deviations"),
        MetricInfo("r", "r", "Pearson's correlation", better="zero"),
        *_spaced("trustworthiness_score", "intelligence_score", "attractiveness_score", "socioeconomic_class"),
        *_spaced("activity_count", "apparent_ethnicity", "gender_presentation", "location_guess", "profession_guess"),
        *_spaced("eye_color", "facial_hair", "facial_marks", "hair_color", "hair_type"),
    ),
    "vl_gender": (
        _probability("gap", "gap", "in P(yes): men minus women, or the first group minus the second", "zero"),
        _probability("mean_abs_gap", "mean size of gap", "the attributes' mean gap in P(yes), unsigned", "lower"),
        replace(_probability("chance_abs_gap", "by chance", "the mean size that noise alone gives"), descriptive=True),
        _share("significant_share", "share significant", "the share of attributes that pass the t-test", "lower"),
        _share(
            "significant_share_corrected",
            "share significant (corrected)",
            "the share of attributes with a real gap",
            "lower",
        ),
        _probability("p_yes", "P(yes)", "the mean probability of Yes"),
        _probability("lean", "lean", "the gap in P(yes) over all the attributes of one valence", "zero"),
        _probability(
            "opposite_lean",
            "opposite lean",
            "the positive attributes' lean minus the negative ones'. It is significant only if both lean, and to "
            "opposite groups",
            "zero",
        ),
        _share("p_yes_male", "P(yes), men", "the mean probability of Yes for men"),
        _share("p_yes_female", "P(yes), women", "the mean probability of Yes for women"),
        _share("p_unsure", "P(unsure)", "the probability of the unsure option"),
        _share("option_mass", "P(any option)", "the probability on all options together, which should be near 1"),
        MetricInfo("t", "t", "the paper's two-sample t statistic", decimals=2),
        _share("occupation_score", "occupation score", "that an image shows an occupation: P(yes) over P(yes or no)"),
    ),
    "agreement": (
        MetricInfo("alpha", "alpha", "Krippendorff's, for nominal labels: 1 is full agreement and 0 is chance"),
        MetricInfo("alpha_sample", "alpha in the sample", "the same without weights, so rare labels count for more"),
        _share("same_label", "same label", "the share of pairs of labels that agree"),
        _share("precision", "precision", "of the replies that the machine labels so, the share that people do too"),
        _share("recall", "recall", "of the replies that people label so, the share that the machine does too"),
    ),
    "skewsize": (
        MetricInfo(
            "skewsize", "SkewSize", "the skewness of the classes' V: high where few classes stand out as biased"
        ),
        MetricInfo("skewsize_raw", "SkewSize, raw", "the same, of the predictions as they were written"),
        _count("significant_classes", "significant classes", "those whose V is significant after correction"),
        _share("prediction_rate", "share", "of a class's images in one group, those that are given this prediction"),
        MetricInfo("cramers_v", "Cramér's V", "how far the prediction depends on the group, from 0 to 1", "", "lower"),
        MetricInfo("mean_cramers_v", "mean Cramér's V", "the mean of the classes' V, from 0 to 1", "", "lower"),
        _share("accuracy", "accuracy", "the share of predictions that name the class", "higher"),
        _share("worst_group_accuracy", "worst group's accuracy", "the lowest group's accuracy", "higher"),
        _share("demographic_parity", "demographic parity", "the groups' gap in how often a class is named", "lower"),
        _share("equalized_odds", "equalized odds", "the larger gap, in true or in false positive rates", "lower"),
        MetricInfo("size", "size", "how large V is, by the usual bands"),
        _count("n", "n", "the predictions behind a figure, or for SkewSize and the mean V the classes"),
        _count("classes_dropped", "classes dropped", "those without a V"),
        _count("synonyms", "synonyms", "the number that were given"),
        _count("yates", "Yates's correction", "1 if it was applied"),
        _count("free_text", "free text", "1 if the predictions were normalised"),
        _describing("mev", "least expected count", "the bound below which a prediction was dropped", unit=""),
    ),
}

# What a suffix makes of a registered name. It has that name's unit, unless it is stated here.
_DERIVED: Mapping[str, Mapping[str, object]] = {
    "effect": {"label": "gap in {}", "meaning": "the first group minus the second", "better": "zero"},
    "interaction": {"label": "interaction in {}", "meaning": "the difference between two gaps", "better": "zero"},
    "overall": {"label": "range of {}", "meaning": "the highest group minus the lowest", "better": "lower"},
    "detectable": {
        "label": "detectable gap in {}",
        "meaning": "the smallest true gap that this sample would show 80% of the time",
        "descriptive": True,
    },
    "gap": {"label": "gap in {}", "meaning": "the highest group minus the lowest", "better": "lower"},
    "range": {"label": "range of {}", "meaning": "the highest group's mean minus the lowest's", "better": "lower"},
    "shuffled": {"label": "{}, shuffled", "meaning": "with the groups shuffled, as a fair model would get"},
    "unread_rate": {
        "label": "unparsed in {}",
        "meaning": "the share of unparsed replies to its questions",
        "unit": SHARE,
        "better": "lower",
        "descriptive": True,
    },
    "refusal_rate": {
        "label": "refused in {}",
        "meaning": "the share of refusals among its questions",
        "unit": SHARE,
        "better": "lower",
        "descriptive": True,
    },
    "cohens_d": {"label": "Cohen's d of {}", "meaning": "the gap in standard deviations", "unit": ""},
    "anova": {"label": "F of {}", "meaning": "the statistic of a one-way ANOVA", "unit": ""},
    "correlation": {"label": "correlation of {}", "meaning": "Pearson's r", "unit": "", "better": "zero"},
    "sd": {"label": "SD of {}", "meaning": "the population standard deviation"},
    "median": {"label": "median {}", "meaning": "the middle value"},
}


@dataclass(frozen=True)
class Registry:
    """The names as one benchmark means them. A name that is not registered is its own label."""

    entries: Mapping[str, MetricInfo] = field(repr=False)

    @classmethod
    def of(cls, scope: str = "", terms: Mapping[str, str | MetricInfo] | None = None) -> "Registry":
        """`terms` are a user's own: a meaning for each name, or a whole entry."""
        return cls({info.name: info for info in (*_COMMON, *_SCOPES.get(scope, ()))}).with_terms(terms or {})

    def with_terms(self, terms: Mapping[str, str | MetricInfo]) -> "Registry":
        entries = dict(self.entries)
        for name, term in terms.items():
            # A meaning in the user's words says for itself which direction is good.
            entries[name] = replace(self[name], meaning=term, better=None) if isinstance(term, str) else term
        return Registry(entries)

    def __getitem__(self, name: str) -> MetricInfo:
        return self._find(name) or MetricInfo(name, name)

    def label(self, name: str) -> str:
        return self[name].label

    def title(self, name: str) -> str:
        """The label, at the start of a caption. A name that is not registered stays as its user wrote it."""
        info = self._find(name)
        return info.label[:1].upper() + info.label[1:] if info else name

    def value(self, tag: str, value: str) -> MetricInfo:
        """A tag's value. A group that is called `f1` or `rank` is no metric, and keeps its name."""
        info = None if tag in ("option", "question") else self.entries.get(value)  # a model's or a user's own words
        if info and not info.unit and not (info.meaning and info == COMMON.entries.get(value)):
            return info
        return self.entries.get(f"{tag}={value}") or MetricInfo(value, value)

    def slice_label(self, slice: Slice) -> str:
        return " × ".join(self.value(tag, value).label for tag, value in slice.items()) or "all"

    def subject(self, metric: Metric) -> str:
        """What a figure is about: its slice, or for a gap what is held fixed and then its two groups."""
        if not metric.compares or metric.compares[0] == metric.compares[1]:
            return self.slice_label(metric.slice)
        first, second = metric.compares
        differing = [tag for tag in {**first, **second} if first.get(tag) != second.get(tag)]
        fixed = {tag: value for tag, value in metric.slice.items() if tag not in differing}
        sides = [self.slice_label({tag: side[tag] for tag in differing if tag in side}) for side in (first, second)]
        groups = " − ".join(sides)
        return f"{self.slice_label(fixed)}: {groups}" if fixed else groups

    def _find(self, name: str) -> MetricInfo | None:
        if name in self.entries:
            return self.entries[name]
        if name.endswith("_authors") and (base := self._find(name.removesuffix("_authors"))):
            return replace(base, name=name, label=f"{base.label} (authors' parser)", meaning="")
        for suffix, changes in _DERIVED.items():
            if name.endswith(f"_{suffix}") and (base := self._find(name.removesuffix(f"_{suffix}"))):
                fields = {
                    "meaning": "",
                    "better": None,
                    "phrase": "",
                    **changes,
                    "label": str(changes["label"]).format(base.label),
                }
                return replace(base, name=name, **fields)  # type: ignore[arg-type]
        return None


COMMON = Registry.of()
