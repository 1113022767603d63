"""Small robot descriptions."""


def box(x, y, z):
    """Return a box's geometry element."""
    return f'<box size="{x} {y} {z}"/>'


def link(name, geometry, parent="base", joint="continuous", origin=""):
    """Return a link with one collision element, and the joint that it hangs from."""
    collision = f"<collision><origin {origin}/><geometry>{geometry}</geometry></collision>"
    ends = f'<parent link="{parent}"/><child link="{name}"/>'
    return (
        f'<link name="{name}">{collision}</link><joint name="{name}" type="{joint}">{ends}</joint>'
    )


def urdf(*links):
    """Return a robot of these links, whose root is `base`."""
    return f'<robot name="robot"><link name="base"/>{"".join(links)}</robot>'
