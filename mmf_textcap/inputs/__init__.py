"""From scenes and captions to tensors, and the settings that say how."""
