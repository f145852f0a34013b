"""One QEMU guest for each of the sandbox's machines, and the network between them."""

import json
import subprocess
from pathlib import Path

import services
from machines import Machine

GATEWAY = "192.0.2.1"
# The control plane's subnet in the lab's manifests, which Linode must not reach.
HOME_SUBNET = "10.0.16.0/20"
AGENT = Path(__file__).parent / "guest" / "agent"


def run(command: str, *more: str | Path) -> None:
    subprocess.run([*command.split(), *more], check=True, stdout=subprocess.DEVNULL)


def make_network() -> None:
    links = subprocess.run(["ip", "-j", "link"], check=True, capture_output=True).stdout
    if any("UP" in link["flags"] for link in json.loads(links)):
        raise SystemExit("the lab needs an empty network namespace: start it with lab/run")
    run("ip link set lo up")
    for address in (GATEWAY, services.ADDRESS):
        run(f"ip address add {address}/32 dev lo")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


class Guest:
    def __init__(self, machine: Machine, number: int, balancers: set[str], image: Path, folder: Path) -> None:
        self.machine, self.number, self.image = machine, number, image
        self.folder = folder / f"{number}-{machine.name}"
        self.tap, self.mac, self.pods = f"tap{number}", f"52:54:00:00:00:{number:02x}", f"100.96.{number}.0/24"
        self.addresses = {machine.internal, machine.public or machine.internal}
        self.balancers = balancers if machine.disk else set()
        self.data = folder / f"disk-{machine.disk[0]}.raw" if machine.disk else None
        self.folder.mkdir()
        self.write_seed()
        run("qemu-img create -q -f qcow2 -F raw -b", image / "base.raw", self.folder / "root.qcow2")
        if self.data and not self.data.exists():
            run("truncate -s 4G", self.data)
        self.connect()
        self.process = self.boot()

    def write_seed(self) -> None:
        machine = self.machine
        interface = {
            "match": {"macaddress": self.mac},
            "addresses": [f"{machine.internal}/32"],
            "routes": [{"to": "0.0.0.0/0", "via": GATEWAY, "on-link": True}],
        }
        settings = {
            "ADDRESSES": " ".join((self.addresses | self.balancers) - {machine.internal}),
            "PUBLIC": machine.public or machine.internal,
            "INTERNAL": machine.internal,
            "CLOUD": machine.cloud,
            "SUBNET": HOME_SUBNET,
            "PODS": self.pods,
            "DATA_DEVICE": machine.disk[1] if machine.disk else "",
            "CERTIFICATE": (self.folder.parent / "service.crt").read_text(),
            "ROOT_KEY": (self.folder.parent / "root.pub").read_text(),
        }
        files = {
            "meta-data": json.dumps({"instance-id": machine.id, "local-hostname": machine.name}),
            "network-config": json.dumps({"version": 2, "ethernets": {"eth0": interface}}),
            "agent": "".join(f"{name}='{value}'\n" for name, value in settings.items()) + AGENT.read_text(),
        }
        seed = self.folder / "seed"
        seed.mkdir()
        (seed / "user-data").write_bytes(machine.user_data)
        for name, text in files.items():
            (seed / name).write_text(text)
        run("genisoimage -quiet -V cidata -J -r -o", self.folder / "seed.iso", seed)

    def connect(self) -> None:
        run(f"ip tuntap add {self.tap} mode tap")
        run(f"ip link set {self.tap} up")
        for target in (*self.addresses, self.pods):
            run(f"ip route replace {target} dev {self.tap} src {GATEWAY}")
        run(f"ip route replace {self.pods} via {self.machine.internal} dev {self.tap} onlink")
        for balancer in self.balancers:
            run(f"ip route add {balancer} via {self.machine.internal} dev {self.tap} onlink metric {self.number}")
        if self.machine.cloud == "linode":
            run(f"ip rule add iif {self.tap} to {HOME_SUBNET} unreachable")

    def boot(self) -> "subprocess.Popen[bytes]":
        drives = [("root.qcow2", "qcow2"), ("seed.iso", "raw")]
        if self.data:
            drives.append((f"../{self.data.name}", "raw"))
        # With -icount, time in a busy guest passes as its instructions do, so a slow host trips no timeout.
        options = (
            f"-machine q35 -accel tcg -icount shift=0 -cpu Nehalem -m {2560 if self.data else 1280} -nodefaults"
            f" -display none -serial file:console.log -device virtio-rng-pci"
            f" -netdev tap,id=net,ifname={self.tap},script=no,downscript=no"
            f" -device virtio-net-pci,netdev=net,mac={self.mac}"
        )
        options += "".join(f" -drive file={file},format={kind},if=virtio,cache=unsafe" for file, kind in drives)
        kernel = ["-kernel", str(self.image / "vmlinuz"), "-initrd", str(self.image / "initrd.img")]
        line = "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off quiet tsc=reliable"
        return subprocess.Popen(["qemu-system-x86_64", *options.split(), *kernel, "-append", line], cwd=self.folder)

    def console(self) -> str:
        path = self.folder / "console.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def has_said(self, words: str) -> bool:
        return words in self.console()

    def cut_power(self) -> None:
        self.process.kill()
        self.process.wait()

    def power_cycle(self) -> None:
        self.cut_power()
        (self.folder / "console.log").replace(self.folder / "console-before.log")
        self.process = self.boot()

    def remove(self) -> None:
        self.cut_power()
        run(f"ip link delete {self.tap}")
        (self.folder / "root.qcow2").unlink()
