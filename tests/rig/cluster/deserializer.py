"""usage: deserializer.py FUNCTION ARGUMENTS

Prints, as JSON, the first batch of an input function that the client serialised.
"""

import importlib.util
import json
import sys


def deserialize(text):
    if importlib.util.find_spec("cerebras_appliance"):  # Before 2.2 the client has no deserializer.
        import dill

        return dill.loads(bytes.fromhex(text))
    from cerebras.appliance.appliance_client import fw_user_deserialize

    return fw_user_deserialize(text)


def main():
    function, (arguments, keywords) = map(deserialize, sys.argv[1:])
    batch = next(iter(function(*arguments, **keywords)))
    print("\n" + json.dumps(batch, default=lambda tensor: tensor.tolist()))


if __name__ == "__main__":
    main()
