#!/usr/bin/env bash
# Runs the tests of the AVX-512 kernels on a machine that lacks them: it boots Linux
# on an emulated Skylake-X in Bochs, which takes about ten minutes.
#
#     devices/cpu/emulate-avx512.sh VMLINUZ BUSYBOX [CONFORMANCE-CASES]
#
# VMLINUZ is an x86-64 kernel and BUSYBOX a static busybox. The last argument is a
# pattern for go test -run, such as MatMul. It needs Debian's bochs,
# bochs-term, bochsbios, vgabios, isolinux, syslinux-common, xorriso and cpio.
set -euo pipefail
kernel=$(realpath "$1") busybox=$(realpath "$2") cases=${3:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{root,iso/isolinux}

cd "$(dirname "$0")"
export CGO_ENABLED=0 GOOS=linux GOARCH=amd64
go test -c -ldflags=-s -o "$work/root/simd.test" ./internal/simd
go test -c -ldflags=-s -o "$work/root/cpu.test" .

cd "$work"
cp "$busybox" root/busybox
printf '%s' "$cases" >root/cases
# Bochs rounds ties to float16 away from zero, unlike hardware, so that dtype is skipped.
cat >root/init <<'INIT'
#!/busybox sh
/simd.test -test.v -test.short -test.run '/avx512' &&
	/cpu.test -test.v -test.skip 'Conformance/.*/.*/^float16$|Conformance/.*/.*/.*/^float16$' \
		-test.run "TestLargeResult|TestNothingReadsPastATensor/avx512|TestConformance/avx512/$(/busybox cat /cases)"
echo "exit status $?"
/busybox sleep 1
/busybox poweroff -f
INIT
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) >iso/initrd
cp "$kernel" iso/vmlinuz
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 iso/isolinux
# Linux is kept to the plainest way of saving vector registers.
echo 'default /vmlinuz initrd=/initrd console=ttyS0,115200 quiet mitigations=off clearcpuid=xsaves,xsavec,pku' >iso/isolinux/isolinux.cfg
xorriso -as mkisofs -quiet -o boot.iso -b isolinux/isolinux.bin -c isolinux/boot.cat -no-emul-boot -boot-load-size 4 -boot-info-table iso

cat >bochsrc <<'RC'
cpu: model=corei7_skylake_x, ips=200000000
megs: 1024
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.txt
RC
echo continue >commands
TERM=vt100 bochs -q -f bochsrc -rc commands >screen.txt 2>&1 </dev/null || true
cat serial.txt
grep -q -- '--- PASS: TestKernelsMatchTheirTwins/avx512' serial.txt && grep -q '^exit status 0' serial.txt
