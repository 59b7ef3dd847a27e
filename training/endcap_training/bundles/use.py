"""How `endcap check` tries a file for this family."""

from endcap_training.bundles.transactions import ROLES
from endcap_training.uses import for_training

USE = for_training(ROLES, "endcap_training.bundles.trainer:BundleTrainer", "transactions")
