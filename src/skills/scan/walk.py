"""Reads one base64 source a line, and prints the facts of each as JSON. It only parses them."""
import ast, base64, json, sys

NETWORK = ("requests.", "httpx.", "urllib.request.", "urllib3.", "aiohttp.", "http.client.", "socket.", "smtplib.")
DECODERS = ("decode", "decompress", "unhexlify", "a2b_base64", "fromhex", "loads")
DECODING = ("base64.", "codecs.", "zlib.", "bz2.", "lzma.", "gzip.", "binascii.", "bytes.", "marshal.")
SHELLS = ("os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput")
DOWNLOADED, DECODED = ("runs_download",), ("runs_decoded",)


class Walk(ast.NodeVisitor):
    """Each visit gives a node's origins: the two marks above, and the paths that it was made from."""

    def __init__(self):
        self.facts, self.aliases, self.origins, self.texts = [], {}, {}, {}

    def name(self, node):
        """The dotted name that an expression stands for, looking through imports and getattr."""
        if isinstance(node, ast.Name):
            return self.aliases.get(node.id, node.id)
        if isinstance(node, ast.Attribute):
            return (self.name(node.value) + "." + node.attr).removeprefix("builtins.").removeprefix("__builtins__.")
        if isinstance(node, ast.Call) and node.args:
            called = self.name(node.func)
            if called in ("__import__", "importlib.import_module"):
                return self.text(node.args[0]) or ""
            if called == "getattr" and len(node.args) > 1:
                return self.name(ast.Attribute(node.args[0], self.text(node.args[1]) or ""))
        return ""

    def text(self, node):
        """A string as far as it is constant, with $_ for the rest; None if none of it is."""
        if isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes)):
            return node.value if isinstance(node.value, str) else node.value.decode("latin-1")
        if isinstance(node, ast.Name):
            return self.texts.get(node.id)
        if isinstance(node, ast.JoinedStr):
            glue, parts = "", node.values
        elif isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Div)):
            glue, parts = "/" * isinstance(node.op, ast.Div), [node.left, node.right]
        elif isinstance(node, ast.Call) and self.name(node.func) == "os.path.join":
            glue, parts = "/", node.args
        else:
            return None
        parts = [self.text(part) for part in parts]
        return glue.join("$_" if part is None else part for part in parts)[:4000] if any(parts) else None

    def note(self, kind, *fields):
        plain = [field.encode(errors="replace").decode() if isinstance(field, str) else field for field in fields]
        self.facts.append({kind: plain})

    def generic_visit(self, node):
        origins = set().union(*map(self.visit, ast.iter_child_nodes(node)))
        text = None if isinstance(node, ast.Name) else self.text(node)
        if text and len(text) > 3 and text.count(" ") < 3:
            self.note("text", "", text[:4000], node.lineno)
            if len(origins) < 50 and ("/" in text or "." in text):
                origins.add(text[:200])
        return origins

    visit_Constant = generic_visit

    def visit_Import(self, node):
        for alias in node.names:
            module = getattr(node, "module", None)
            if module or alias.asname:
                whole = f"{module}.{alias.name}" if module else alias.name
                self.aliases[alias.asname or alias.name] = whole.removeprefix("builtins.")
        return set()

    visit_ImportFrom = visit_Import

    def visit_Name(self, node):
        return set(self.origins.get(node.id, ()))

    def bind(self, target, value):
        origins = self.visit(value)
        for name in ast.walk(target) if isinstance(target, (ast.Tuple, ast.List)) else [target]:
            if isinstance(name, ast.Name):
                self.origins[name.id], self.texts[name.id] = origins, self.text(value)
                self.aliases[name.id] = self.name(value) or name.id
        if isinstance(value, ast.Constant) and self.text(value):
            self.note("text", getattr(target, "id", getattr(target, "attr", "")), self.text(value)[:4000], value.lineno)
        return origins

    def visit_Assign(self, node):
        return self.bind(node.targets[0], node.value)

    def visit_AnnAssign(self, node):
        return self.bind(node.target, node.value) if node.value else set()

    visit_NamedExpr = visit_AnnAssign

    def visit_withitem(self, node):
        return self.bind(node.optional_vars or ast.Name("_"), node.context_expr)

    def visit_keyword(self, node):
        if isinstance(node.value, ast.Constant) and node.arg and self.text(node.value):
            self.note("text", node.arg, self.text(node.value)[:4000], node.value.lineno)
        return self.visit(node.value)

    def visit_FunctionDef(self, node):
        outer = self.origins, self.texts
        self.origins, self.texts = dict(self.origins), dict(self.texts)
        marks = self.generic_visit(node) & {DOWNLOADED, DECODED}
        self.origins, self.texts = outer
        self.origins[node.name] = marks
        return set()

    def visit_Call(self, node):
        name, origins, line = self.name(node.func), self.generic_visit(node), node.lineno
        code = self.text(node.args[0]) if node.args else None
        has_shell = any(word.arg == "shell" and getattr(word.value, "value", True) for word in node.keywords)
        is_shell = name in SHELLS or name.startswith("subprocess.") and has_shell
        if name in ("eval", "exec") or is_shell:
            marks = [mark for mark in (DOWNLOADED, DECODED) if mark in origins]
            if marks and not (is_shell and code):
                self.note("sign", marks[0][0], line)
            elif is_shell and code:
                self.note("shell", code, line)
            if not marks and (code is None or "$_" in code or not is_shell and not isinstance(node.args[0], ast.Constant)):
                self.note("sign", "built_code", line)
        elif name.startswith("subprocess.") and node.args and isinstance(node.args[0], (ast.List, ast.Tuple)):
            words = [self.text(word) for word in node.args[0].elts]
            quoted = ['"$_"' if word is None else "'" + word.replace("'", "'\\''") + "'" for word in words]
            self.note("shell", " ".join(quoted), line)
        elif name == "os.dup2" and DOWNLOADED in origins:
            self.note("sign", "remote_shell", line)
        if name.startswith(NETWORK) or DOWNLOADED in origins and name.endswith((".post", ".put", ".send", ".sendall")):
            for text in sorted(origins - {DOWNLOADED, DECODED}):
                self.note("sent", text, line)
            return {DOWNLOADED}
        return origins | {DECODED} if name.startswith(DECODING) and name.endswith(DECODERS) else origins


def facts(source):
    walk = Walk()
    try:
        walk.visit(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        walk.note("sign", "unchecked", getattr(error, "lineno", None) or 1)
    return walk.facts


print(json.dumps([facts(base64.b64decode(line)) for line in sys.stdin]))
