const METHOD = '(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|CONNECT|TRACE)';

/** Each is something that the server itself writes, so the request's sender cannot leave it out. */
const REQUEST_LOG_MARKS = [
  // The common log format, with any request in it, and Envoy's.
  /\[\d\d\/\w{3}\/\d{4}[: ]\d\d:\d\d:\d\d[^\]]{0,10}\]/,
  /\[\d{4}-\d\d-\d\dT[\d:.]{8,18}Z\] "[A-Z-]{1,20} /,
  // Any server that quotes the request line.
  new RegExp(String.raw`["' ]${METHOD} \/\S{0,8192} HTTP\/\d`),
  // NGINX's error log, and Gin's request log.
  /\d#\d{1,10}: \*\d|, client: [\da-f.:]{3,45}, server: |\[GIN\] /,
  // Structured logs, by the fields that hold what the sender chose.
  /["\s,{.](?:(?:http|req|request)[_.-]?)?(?:user[_-]?agent|referr?er|request[_-]?(?:uri|path|url)|query[_-]?string|x[_-]forwarded[_-]for|remote[_-]?(?:addr|ip)|client[_-]?ip)\\{0,3}"? ?[:=]/i,
];

/** Whether a log line records a request that was served. Anyone who can send one chooses words in such a line. */
export const recordsRequest = (line: string): boolean => REQUEST_LOG_MARKS.some((mark) => mark.test(line));
