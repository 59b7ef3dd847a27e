"""How `endcap check` tries a file for this family."""

from endcap_training.uses import for_training
from endcap_training.visits.reading import REVIEWS

USE = for_training(REVIEWS, "endcap_training.visits.trainer:VisitTrainer", "reviews")
