"""Rows from JSON Lines, and from the layouts of JSON that caption data comes in."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from mmf_textcap.data.formats.columns import PHOTO_FIELDS
from mmf_textcap.data.formats.fields import field_name
from mmf_textcap.errors import InputError
from mmf_textcap.files import read_text
from mmf_textcap.vision.photo_files import is_photo_name


def read_json_lines(path: Path) -> list[Any]:
    rows, decoder = [], json.JSONDecoder(object_pairs_hook=_without_repeats)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            rows.append(decoder.decode(line) if line.strip() else None)
        except InputError as problem:
            raise InputError(f"{path}, line {number} {problem}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number} is not JSON: {error}. Give an object a line, or name the "
                "file .json if it is one document."
            ) from None
    return rows


def read_json_rows(path: Path) -> list[Any]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except InputError as problem:
        raise InputError(f"{path} {problem}") from None
    except (ValueError, RecursionError) as error:
        remedy = "Mend it there, and save it as UTF-8."
        if str(error).startswith("Extra data"):
            remedy = "If it has a record on each line, name it .jsonl."
        elif path.suffix.lower() != ".json":
            remedy = "If it is a table, name it .csv."
        raise InputError(f"{path} is not valid JSON: {error}. {remedy}") from None
    rows = _rows_of_object(content) if isinstance(content, dict) else content
    if not isinstance(rows, list):
        raise InputError(f'{path} has no list of records. Give [...] or {{"data": [...]}}.')
    return [_label_studio(row) if _is_task(row) else row for row in rows]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own reader would keep only the last value of a key."""
    if len(content := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"repeats the key {key!r}. Give it once, with its values in one list.")
    return content


def _rows_of_object(content: dict[str, Any]) -> Any:
    parts = _tidy(content)
    if "data" in parts:
        return parts["data"]
    if "annotations" in parts or "images" in parts:
        return _coco(parts.get("annotations", []), parts.get("images", []))
    if any(isinstance(parts.get(name), str) for name in ("image_id", *PHOTO_FIELDS)):
        return [content]
    # Each image with its captions, which is pycocoevalcap's own form.
    if all(isinstance(v, list) and dict not in map(type, v) for v in content.values()):
        return [{"image_id": key, "reference_strs": texts} for key, texts in content.items()]
    if all(map(is_photo_name, content)):
        return [{"image": name, "caption": text} for name, text in content.items()]
    return None


def _coco(captions: Any, images: Any) -> list[Any] | None:
    """Each caption with its image's fields, then the other images. Karpathy's has only those."""
    if not (isinstance(captions, list) and isinstance(images, list)):
        return None
    rows, listed = [], [_with_id(image) for image in images]
    by_id = {str(image.get("image_id")): image for image in listed if isinstance(image, dict)}
    used = set()
    for caption in map(_tidy, captions):
        if isinstance(caption, dict) and (image := by_id.get(str(caption.get("image_id", "")))):
            used.add(id(image))
            caption = image | caption
        rows.append(caption)
    return rows + [image for image in listed if id(image) not in used]


def _with_id(image: Any) -> Any:
    if not (image and isinstance(image := _tidy(image), dict)):
        return image
    return {"image_id": image.get("id", image.get("cocoid")), **image}


def _tidy(row: Any) -> Any:
    return {field_name(k): v for k, v in row.items()} if isinstance(row, dict) else row


def _is_task(row: Any) -> bool:
    return isinstance(row, dict) and "annotations" in row and isinstance(row.get("data"), dict)


def _label_studio(task: dict[str, Any]) -> dict[str, Any]:
    """A task's data, and under each text box's name what was typed there and not cancelled."""
    typed: dict[str, list[str]] = {}
    try:
        for annotation in task["annotations"]:
            for result in [] if annotation.get("was_cancelled") else annotation["result"]:
                if result.get("type") == "textarea":
                    text = result["value"]["text"]
                    box = typed.setdefault(result.get("from_name", "caption"), [])
                    box += text if isinstance(text, list) else [text]
    except (AttributeError, KeyError, TypeError):
        return task  # not Label Studio's after all, so it is judged as any other record
    skipped = {"is_rejected": True}  # as VizWiz marks a row to leave out
    return {**task["data"], **(typed or skipped)}
