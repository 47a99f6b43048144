// Files that people keep beside their logs or take for logs, each with the way to get logs from it.
import { notInEncoding } from '@millrace/core/lean';
import { Skip } from '../skip.js';

const ARCHIVE_STARTS = ['PK\x03\x04', '7z\xbc', 'Rar!', 'BZh', '\xfd7zXZ'];
const MAHJONG_SOUL = /\.lq\.(GameDetailRecords|ResGameRecord|RecordNewRound)/;
const LINK_TO_LOG = /[?&]log=\w/;

const unrelated = (detail: string): Skip => new Skip('unrelated', detail);

/** By the file's first bytes, a character for each. */
export function otherFormat(head: string): Skip | undefined {
  if (ARCHIVE_STARTS.some((start) => head.startsWith(start)))
    return unrelated('it is an archive inside another, or not a .zip, .tar or .tar.gz: unpack it first');
  if (head.startsWith('SQLite format 3\0'))
    return unrelated('it is an SQLite database: export each log in it to a file of its own');
  return undefined;
}

/** For text that is no log. */
export function otherContent(text: string, encoding?: string): Skip {
  if (MAHJONG_SOUL.test(text))
    return unrelated('it is a raw Mahjong Soul record: convert it to tenhou.net/6 JSON with tensoul');
  if (LINK_TO_LOG.test(text))
    return unrelated('it is a Tenhou index of links to games: download the logs that it links to');
  // UTF-16 has a zero beside each ASCII character.
  if (/^.{0,3}([ -~]\0){4}/s.test(text)) return unrelated(`it ${notInEncoding(encoding)}`);
  return unrelated('it is not an mjai, Tenhou XML or tenhou.net/6 log');
}
