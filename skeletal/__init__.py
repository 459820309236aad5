"""How a model trains: data, transforms, models, methods, the pack trainer and evaluation."""
