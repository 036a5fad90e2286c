import shutil
import subprocess


def test_policies_compile_to_webassembly_without_imports(root, tmp_path):
    """Linking fails on an undefined symbol, and -Wpadded on a struct that could vary by target."""
    flags = "--target=wasm32 -O2 -nostdlib -ffreestanding -Wall -Wextra -Wpadded -Werror"
    linking = "-Wl,--no-entry,--export=ty_info,--export=ty_route"
    sources = sorted((root / "policies").glob("*.c"))
    assert sources
    for source in sources:
        module = tmp_path / f"{source.stem}.wasm"
        command = ["clang", *flags.split(), linking, f"-I{root / 'include'}", source, "-o", module]
        subprocess.run(command, check=True)
        assert module.read_bytes().startswith(b"\0asm")


def test_without_apt_dev_lists_the_packages(root, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for tool in ("bash", "dirname", "mkdir"):
        (tools / tool).symlink_to(shutil.which(tool))
    dev = shutil.copy(root / "dev", tmp_path)
    result = subprocess.run([dev, "run"], env={"PATH": str(tools)}, capture_output=True, text=True)
    assert result.returncode == 1
    assert "no apt" in result.stderr
    assert "cmake ninja-build" in result.stderr
