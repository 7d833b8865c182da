"""A metric: from a whole captioned split to a number."""

from mmf_textcap import register_metric
from mmf_textcap.training.metrics import Evaluated


@register_metric("copies_text")
class CopiesText:
    """The percentage of images whose best caption copies an OCR token."""

    def __call__(self, evaluated: Evaluated) -> float:
        best = [image[0] for image in evaluated.captions]
        copies = [any(word.ocr_index is not None for word in caption.words) for caption in best]
        return 100 * sum(copies) / len(copies)
