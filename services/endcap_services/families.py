"""The one place where a model family is registered.

A name here stands for three modules: `endcap_services.api.NAME`, `endcap_training.NAME` and
`endcap_cli.families.NAME`. They are imported on first use, so that no command pays for libraries it does not need.
"""

#: A file that suits several is taken to be for the first.
FAMILIES = ("bundles", "forecast", "visits", "prices")
