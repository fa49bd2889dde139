"""Describe the results in their JSON schema."""

import ast
import inspect
from itertools import pairwise

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from auditor.results.base import Result


class Described(GenerateJsonSchema):
    """Adds the fields' docstrings. pydantic's own option would read them on every import."""

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, texts = super().model_schema(schema), _docstrings(schema["cls"])
        for name in texts.keys() & described["properties"].keys():
            described["properties"][name]["description"] = texts[name]
        return described


def _docstrings(result: type) -> dict[str, str]:
    texts = {}
    for source in (inspect.getsource(c) for c in result.__mro__[::-1] if issubclass(c, Result)):
        for pair in pairwise(ast.iter_child_nodes(ast.parse(source).body[0])):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    texts[name] = inspect.cleandoc(text)
    return texts
