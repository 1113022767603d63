"""ROS parameters, derived from a declaration of settings."""

from typing import TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from ..settings import BaseSettings

Model = TypeVar("Model", bound=BaseSettings)


def declare(node: Node, model: type[Model]) -> Model:
    """One read-only parameter a field. ROS has no null, so an empty string stands for unset."""
    values = {}
    for name, field in model.model_fields.items():
        # Dynamic typing leaves the checks to the model, which takes 1 for 1.0.
        descriptor = ParameterDescriptor(
            description=field.description, read_only=True, dynamic_typing=True
        )
        default = "" if field.default is None else field.default
        value = node.declare_parameter(name, default, descriptor).value
        if value != "":
            values[name] = value
    return model(**values)
