"""Generate mutants of a solution: copies with one small change, each of which should be wrong."""

import ast
import inspect
from copy import deepcopy


def _make_symmetric(pairs):
    return pairs | {second: first for first, second in pairs.items()}


SWAPPED_OPERATORS = _make_symmetric(
    {ast.Add: ast.Sub, ast.Mult: ast.Div, ast.BitAnd: ast.BitOr, ast.And: ast.Or}
) | {ast.Pow: ast.Mult, ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv}
SWAPPED_COMPARISONS = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
SWAPPED_FUNCTIONS = _make_symmetric(
    {
        "all": "any",
        "amin": "amax",
        "argmin": "argmax",
        "ceil": "floor",
        "exp": "log",
        "min": "max",
        "minimum": "maximum",
        "softmax": "log_softmax",
        "square": "abs",
        "std": "var",
        "sum": "mean",
        "zeros": "ones",
        "zeros_like": "ones_like",
    }
)
# Dropping these changes a value's type or location, and not the value.
CONVERSIONS = {"as_tensor", "bool", "contiguous", "cpu", "double", "float", "item", "numpy", "to"}
CONVERSION_KEYWORDS = {"device", "dtype", "strict"}
MODULES = {"F", "math", "nn", "np", "torch"}
# A smaller constant guards a division or a logarithm, and its exact value is arbitrary.
MIN_MUTATED_CONSTANT = 1e-4


def _mutate_call(node):
    function = node.func
    is_attribute = isinstance(function, ast.Attribute)
    name = function.attr if is_attribute else ast.unparse(function)
    if name in CONVERSIONS:
        return
    if is_attribute and ast.unparse(function).partition(".")[0] not in MODULES:
        yield function.value
    elif is_attribute and any(isinstance(child, ast.Call) for child in ast.walk(function)):
        yield function.value  # a method of a module function's result
    elif node.args and not isinstance(node.args[0], ast.Starred):
        yield node.args[0]
    if swapped_name := SWAPPED_FUNCTIONS.get(name):
        swapped = ast.Attribute(function.value, swapped_name) if is_attribute else None
        yield ast.Call(swapped or ast.Name(swapped_name), node.args, node.keywords)
    for keyword in node.keywords:
        if keyword.arg not in CONVERSION_KEYWORDS:
            yield ast.Call(function, node.args, [k for k in node.keywords if k is not keyword])


def _mutate_expression(node):
    """Yield the replacements of the expression `node`."""
    match node:
        case ast.BinOp(left, operator, right):
            yield from (left, right)
            if swapped := SWAPPED_OPERATORS.get(type(operator)):
                yield ast.BinOp(left, swapped(), right)
            if isinstance(operator, ast.Sub | ast.Div):
                yield ast.BinOp(right, operator, left)
        case ast.BoolOp(operator, values):
            yield from (*values, ast.BoolOp(SWAPPED_OPERATORS[type(operator)](), values))
        case ast.Compare(left, [operator], comparators):
            for swapped in SWAPPED_COMPARISONS[type(operator)]:
                yield ast.Compare(left, [swapped()], comparators)
        case ast.UnaryOp(_, operand) | ast.Attribute(operand, "T" | "mT"):
            yield operand
        case ast.IfExp(_, body, alternative):
            yield from (body, alternative)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield from (ast.Constant(value + 1), ast.parse(str(value - 1), mode="eval").body)
        case ast.Constant(float(value)) if not 0 < value < MIN_MUTATED_CONSTANT:
            yield ast.Constant(2 * value or 1.0)
        case ast.Call():
            yield from _mutate_call(node)


def _format_header(statement):
    return ast.unparse(statement).partition("\n")[0]


def _list_slots(node, statement=None):
    """Yield (container, key, enclosing statement) for each descendant `container[key]`."""
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns"):
            continue
        container = value if isinstance(value, list) else vars(node)
        for key in range(len(value)) if isinstance(value, list) else [field]:
            if isinstance(child := container[key], ast.AST):
                enclosing = child if isinstance(child, ast.stmt) else statement
                yield container, key, enclosing
                yield from _list_slots(child, enclosing)


def _mutate_statement(node):
    """Yield (label, replacement) for the statement `node`."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Break) and not is_docstring:
        yield f"delete {_format_header(node)}", ast.Pass()
    if isinstance(node, ast.With):
        yield f"delete {_format_header(node)}", ast.If(ast.Constant(True), node.body)
    if isinstance(node, ast.AugAssign) and (swapped := SWAPPED_OPERATORS.get(type(node.op))):
        replacement = ast.AugAssign(node.target, swapped(), node.value)
        yield _format_header(replacement), replacement


def generate_source_mutants(source, line_numbers):
    """Return label -> source, for each mutant of the statements that start on `line_numbers`.

    A label is the changed statement as `ast.unparse` prints it, or "delete <statement>".
    """
    tree, mutants = ast.parse(source), {}
    for container, key, statement in list(_list_slots(tree)):
        if statement is None or statement.lineno not in line_numbers:
            continue
        node = container[key]
        if node is statement:
            replacements = list(_mutate_statement(node))
        else:
            replacements = [(None, replacement) for replacement in _mutate_expression(node)]
        for label, replacement in replacements:
            container[key] = replacement
            label, mutant = label or _format_header(statement), ast.unparse(tree)
            while mutants.setdefault(label, mutant) != mutant:  # the same statement, twice
                label += " (again)"
        container[key] = node
    return mutants


def _copy_value(value):
    try:
        return deepcopy(value)
    except RuntimeError, TypeError:  # Tensors inside an autograd graph cannot be copied.
        return value


def generate_call_mutants(solution, check):
    """Return label -> function, for functions that return a constant or ignore one argument.

    Their constants and fixed arguments come from the first and the last call that `check` makes.
    """
    signature, calls = inspect.signature(solution), []

    def bind_arguments(arguments, keywords):
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return bound

    def record_call(*arguments, **keywords):
        copies = _copy_value(bind_arguments(arguments, keywords).arguments)
        result = solution(*arguments, **keywords)
        calls.append((copies, _copy_value(result)))
        return result

    def fix_argument(name, value):
        def answer(*arguments, **keywords):
            bound = bind_arguments(arguments, keywords)
            bound.arguments[name] = _copy_value(value)
            return solution(*bound.args, **bound.kwargs)

        return answer

    def return_constant(value):
        return lambda *_, **__: _copy_value(value)

    check(record_call)
    mutants = {f"return {value}": return_constant(value) for value in (None, 0, 1)}
    for position, (arguments, result) in {"first": calls[0], "last": calls[-1]}.items():
        mutants[f"return the {position} result"] = return_constant(result)
        for name, value in arguments.items():
            mutants[f"use the {position} {name}"] = fix_argument(name, value)
    return mutants
