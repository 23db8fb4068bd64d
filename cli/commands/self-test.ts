import { selfTest as testImage } from '../../backends/docker/index.js';
import { plain } from '../../views/plain.js';
import type { CommonFlags, PinFlags } from '../flags/run.js';
import { pinOf } from '../run/request.js';
import { catchInterrupts } from '../signals.js';
import { printJson, stdout, warn } from '../streams.js';
import { colorsOf, table } from '../text/words.js';

interface SelfTestFlags extends CommonFlags, PinFlags {
  readonly image: string;
  readonly user?: string;
}

export async function selfTest(flags: SelfTestFlags): Promise<number> {
  const { image, user } = flags;
  const { signal, secondInterrupt } = catchInterrupts();
  void secondInterrupt.then(() => process.exit(130));
  const result = await testImage({ image, user, pin: pinOf(flags), signal, onProgress: warn });

  const { ok, handshake, mismatches } = result;
  const colors = colorsOf();
  const facts = [
    ['runtime', handshake.runtimeId],
    ...Object.entries(handshake.tools).map(([name, version]) => [`tool ${name}`, version]),
    ...Object.entries(handshake.assets).map(([path, digest]) => [`asset ${path}`, digest]),
  ];
  const lines = [
    `${colors.bold(`image ${plain(image)}`)}  ${ok ? colors.green('works as a host') : colors.red('does not fit the pin')}`,
    '',
    ...mismatches.map((mismatch) => `  ${colors.red('✗')} ${plain(mismatch)}`),
    ...table(facts.map((cells) => cells.map(plain))).map((row) => `  ${row}`),
  ];
  await (flags.json ? printJson(result) : stdout.lines(lines));
  return ok ? 0 : 1;
}
