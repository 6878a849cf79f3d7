"""The user's history of images, as time would leave it."""

import json


def age_history(cswbuild, days):
    for file in cswbuild.home.glob(".local/share/cswbuild/history/images/*/*.json"):
        fields = json.loads(file.read_text())
        file.write_text(
            json.dumps(
                fields | {key: fields[key] - days * 86_400_000 for key in {"time", "built", "seen"} & set(fields)}
            )
        )
