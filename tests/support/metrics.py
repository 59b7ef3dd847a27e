from prometheus_client.parser import text_string_to_metric_families


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(text, name, **labels):
    """The sum of a metric's series that have these labels."""
    return sum(s.value for s in samples(text) if s.name == f"endcap_{name}" and labels.items() <= s.labels.items())
