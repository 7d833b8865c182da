"""A pretrained vision-language model that reads our OCR and writes about anchors."""
