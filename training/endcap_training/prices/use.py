"""How `endcap check` tries a file for this family."""

from endcap_training.bundles.transactions import PRICED_ROLES
from endcap_training.uses import for_training

USE = for_training(PRICED_ROLES, "endcap_training.prices.trainer:PriceTrainer", "transactions")
