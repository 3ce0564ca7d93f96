/* guest_call(...) calls the function that guest_destination() names, on the stack that it names,
 * with its own integer arguments: those in registers, and a copy of 128 bytes of those on the
 * stack. Its frame is found by the frame pointer, so unwinders cross back to the thread's stack. */
#define ARGUMENT_BYTES 128

	.text
	.globl	guest_call
	.hidden	guest_call
	.type	guest_call, %function
	.balign	16
guest_call:
	.cfi_startproc
#if defined(__x86_64__)
	endbr64
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	push	%rdi
	push	%rsi
	push	%rdx
	push	%rcx
	push	%r8
	push	%r9
	call	guest_destination@PLT
	mov	%rax, %r11
	lea	-ARGUMENT_BYTES(%rdx), %r10
	mov	$ARGUMENT_BYTES, %ecx
1:	mov	8(%rbp,%rcx), %rax
	mov	%rax, -8(%r10,%rcx)
	sub	$8, %ecx
	jnz	1b
	pop	%r9
	pop	%r8
	pop	%rcx
	pop	%rdx
	pop	%rsi
	pop	%rdi
	mov	%r10, %rsp
	call	*%r11
	leave
	.cfi_def_cfa %rsp, 8
	ret
#elif defined(__aarch64__)
	hint	34			/* bti c */
	stp	x29, x30, [sp, -96]!
	.cfi_def_cfa_offset 96
	.cfi_offset x29, -96
	.cfi_offset x30, -88
	mov	x29, sp
	.cfi_def_cfa_register x29
	stp	x0, x1, [x29, 16]
	stp	x2, x3, [x29, 32]
	stp	x4, x5, [x29, 48]
	stp	x6, x7, [x29, 64]
	str	x8, [x29, 80]
	bl	guest_destination
	mov	x16, x0
	sub	x10, x1, ARGUMENT_BYTES
	add	x11, x29, 96
	mov	x12, ARGUMENT_BYTES
1:	subs	x12, x12, 8
	ldr	x13, [x11, x12]
	str	x13, [x10, x12]
	b.ne	1b
	ldp	x0, x1, [x29, 16]
	ldp	x2, x3, [x29, 32]
	ldp	x4, x5, [x29, 48]
	ldp	x6, x7, [x29, 64]
	ldr	x8, [x29, 80]
	mov	sp, x10
	blr	x16
	mov	sp, x29
	ldp	x29, x30, [sp], 96
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa sp, 0
	ret
#else
#error "gpuheap runs on x86-64 and AArch64"
#endif
	.cfi_endproc
	.size	guest_call, . - guest_call

	.section .note.GNU-stack, "", %progbits
