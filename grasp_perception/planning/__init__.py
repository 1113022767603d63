"""From a scene, a tool and a choice to grasps: search, check, score and select."""
