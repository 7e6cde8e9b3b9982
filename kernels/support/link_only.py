"""A Numba pipeline for functions that only compiled code calls.

Numba optimizes each function together with all its callees and generates its machine code, although
a caller links only the LLVM IR and repeats both steps. This pipeline leaves them to the outermost
caller, which about halves the time to compile a kernel. It uses Numba's private interfaces.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler

_ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        """Simplify the new function, as Numba does, but skip the declarations of its callees.

        LLVM vectorizes some `range` loops only if this step precedes the caller's optimization.
        """
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        """Do nothing, since the caller optimizes this code."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # stores the IR for callers
        # Numba writes each function's environment to a global variable, which must exist.
        names = [variable.name for variable in self._final_module.global_variables]
        self._final_module = binding.parse_assembly(
            "\n".join(
                f'@"{name}" = common global ptr null'
                for name in names
                if name.startswith(_ENVIRONMENT_PREFIX)
            )
        )
        super()._finalize_final_module()


class LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), "link-only")
        return super().define_pipelines()
