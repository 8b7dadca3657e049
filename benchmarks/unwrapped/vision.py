"""One model of each detection, segmentation and flow family, with random weights.

Only sizes and weights are chosen. Thresholds keep their defaults.
"""

import functools
from typing import Any

DETECTION = [
    "fasterrcnn_resnet50_fpn",
    "ssdlite320_mobilenet_v3_large",
    "retinanet_resnet50_fpn",
    "fcos_resnet50_fpn",
    "maskrcnn_resnet50_fpn",
    "keypointrcnn_resnet50_fpn",
    "ssd300_vgg16",
]
SEGMENTATION = ["lraspp_mobilenet_v3_large", "deeplabv3_mobilenet_v3_large", "fcn_resnet50"]
YOLO = {"yolo_detect": "yolo11n", "yolo_segment": "yolo11n-seg", "yolo_pose": "yolo11n-pose"}
NAMES = [*YOLO, *SEGMENTATION, "raft_small", *DETECTION]


def make(name: str) -> tuple[Any, Any]:
    import torch
    import torchvision

    images = torch.rand(4, 3, 64, 64)
    if name in YOLO:
        import ultralytics

        model = ultralytics.YOLO(f"{YOLO[name]}.yaml").model
        return calibrated(model, lambda: model(images)), images[:1]
    if name == "raft_small":
        pair = tuple(torch.rand(2, 1, 3, 128, 128))
        return torchvision.models.get_model(name).eval(), pair
    options: dict[str, Any] = {"weights_backbone": None, "num_classes": 3}
    if name in DETECTION and "ssd" not in name:
        options |= {"min_size": 64, "max_size": 64, "rpn_post_nms_top_n_test": 20}
        options |= {"box_detections_per_img": 10, "detections_per_img": 20}
    model = torchvision.models.get_model(name, **options)
    for path, weight in model.named_parameters():
        if path.endswith("cls_logits.bias"):
            # It starts so low that nothing is detected, and an empty result proves nothing.
            torch.nn.init.normal_(weight)
    if name in SEGMENTATION:
        return calibrated(model, lambda: model(images)), images[:1]
    return calibrated(model, lambda: model([*images])), [images[0]]


def calibrated(model: Any, call: Any) -> Any:
    """With its initial statistics, an untrained model's outputs vanish or overflow."""
    import torch

    model.eval()
    for each in model.modules():
        if isinstance(each, torch.nn.BatchNorm2d):
            each.train().momentum = 1.0
    with torch.no_grad():
        call()
    return model.eval()


globals().update({name: functools.partial(make, name) for name in NAMES})
