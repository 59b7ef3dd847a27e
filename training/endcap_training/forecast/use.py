"""How `endcap check` tries a file for this family."""

from endcap_training.forecast.files import SALES
from endcap_training.uses import for_training

USE = for_training(SALES, "endcap_training.forecast.trainer:ForecastTrainer", "sales")
