"""Made-up credentials. They are drawn at run time, so that no scanner finds one in this repository."""

import random
import string
from dataclasses import dataclass

ALPHANUMERIC = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


@dataclass
class Credential:
    secret: str  # The part that must be found nowhere.
    name: str  # Of a variable that would hold it.
    value: str

    @property
    def line(self):
        """Valid in Python, and much as in any settings file."""
        return f"{self.name} = {self.value!r}\n"


def made_up_credentials(seed=0):
    """One of each kind, by the kind's name. Only those that have no shape of their own get a telling name."""
    draw = random.Random(seed)

    def make(form, length, alphabet=ALPHANUMERIC, name=None):
        secret = "".join(draw.choices(alphabet, k=length))
        return Credential(secret, name or f"V_{draw.randrange(10**9)}", form.format(secret))

    return {
        "hugging-face": make("hf_{}", 34, string.ascii_letters),
        "github": make("ghp_{}", 36),
        "github-oauth": make("gho_{}", 36),
        "github-fine": make("github_pat_{}", 82),
        "gitlab": make("glpat-{}", 20),
        "aws-id": make("AKIA{}", 16, string.ascii_uppercase + "234567"),
        "aws": make("{}", 40, ALPHANUMERIC + "+/", "AWS_SECRET_ACCESS_KEY"),
        "bedrock": make("{}", 60, name="AWS_BEARER_TOKEN_BEDROCK"),
        "google": make("AIza{}", 35),
        "google-oauth": make("ya29.{}", 90),
        "openai": make("sk-proj-{}", 80),
        "anthropic": make("sk-ant-api03-{}", 93),
        "wandb": make("{}", 40, HEX, "WANDB_API_KEY_TEAM"),
        "slack": make("xoxb-1234567890-1234567890-{}", 24),
        "stripe": make("sk_live_{}", 24),
        "pypi": make("pypi-Ag{}", 150),
        "npm": make("npm_{}", 36),
        "docker": make("dckr_pat_{}", 27),
        "databricks": make("dapi{}", 32, HEX),
        "jwt": make("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", 43),
        "pem": make("-----BEGIN {0} KEY-----\n{{}}\n-----END {0} KEY-----\n".format("PRIVATE"), 64),
        "azure": make("DefaultEndpointsProtocol=https;AccountName=a;AccountKey={}==", 86),
        "signed-url": make("https://a.example/b?sv=2024-11-04&sig={}%3D", 43),
        "presigned-url": make("https://a.example/b?X-Amz-Signature={}", 64, HEX),
        "database-url": make("postgresql://ann:{}7@db.example/runs", 11),
        "connection": make("host=db.example user=ann password={}7", 11),
        "webhook": make("https://hooks.slack.com/services/T01/B02/{}", 24),
        "channel": make("https://conda.example/t/{}/team", 32, HEX),
        "header": make("Authorization: Bearer {}", 40),
    }
