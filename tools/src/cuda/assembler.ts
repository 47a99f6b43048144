// What NVIDIA's assembler, which the driver runs on the user's machine, makes of the shipped PTX.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { readPtx } from '@millrace/tensor/internal';
import { capabilityOf } from './ptx.js';

/** A T4, an A100, an RTX 40, an H100 and an RTX 50. */
export const ARCHITECTURES = ['sm_75', 'sm_80', 'sm_89', 'sm_90', 'sm_120'];

/** Those that run a module, the oldest first. */
export const architecturesOf = (module: string): string[] =>
  ARCHITECTURES.filter((name) => Number(name.slice('sm_'.length)) >= capabilityOf(module));

export interface Assembled {
  readonly kernel: string;
  readonly registers: number;
  /** Of spilt registers, and of arrays that could not stay in registers. */
  readonly stackBytes: number;
}

export async function assemble(ptxas: string, module: string, architecture: string): Promise<Assembled[]> {
  const running = promisify(execFile)(ptxas, ['-v', `-arch=${architecture}`, '-o', '/dev/null', '-']);
  running.child.stdin?.end(readPtx(module));
  const { stderr } = await running;
  const reports = stderr.matchAll(
    /entry function '(\w+)'[^]*?(\d+) bytes stack frame[^]*?Used (\d+) registers/g,
  );
  return Array.from(reports, ([, kernel, stack, registers]) => ({
    kernel,
    registers: Number(registers),
    stackBytes: Number(stack),
  }));
}
