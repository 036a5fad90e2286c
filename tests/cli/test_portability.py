import shutil
import subprocess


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
