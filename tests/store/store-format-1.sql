-- A store as format 1 wrote it. Never edit it: users have such files.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT NOT NULL, reply TEXT NOT NULL);
INSERT INTO "calls" VALUES('75d9a73b9114a545a179d5f9638f8c72','{"messages":[["user",["읽고 답하세요.\n","d8fb3b4caa5db2f690c3d6eefb0cdb6e","\n질문"]]],"temperature":0.0,"top_p":null,"max_tokens":100,"seed":null,"stop":null,"reasoning":null}','{"text":"Answer: 1","stop":"end","usage":{"input_tokens":3,"output_tokens":2,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0},"model":"x-0001","seconds":0.5,"received":1700000000,"batched":false}');
CREATE TABLE job_calls (token TEXT, key TEXT, request TEXT NOT NULL, PRIMARY KEY (token, key));
INSERT INTO "job_calls" VALUES('t1','e1e143d7821c742ddae356ffd7d37523','{"messages":[["user",["읽고 답하세요.\n","d8fb3b4caa5db2f690c3d6eefb0cdb6e","\n질문"]]],"temperature":0.0,"top_p":null,"max_tokens":100,"seed":null,"stop":null,"reasoning":null}');
CREATE TABLE jobs (token TEXT PRIMARY KEY, model TEXT NOT NULL, created REAL NOT NULL, id TEXT);
INSERT INTO "jobs" VALUES('t1','openai https://api.openai.com/v1 gpt-4o-mini',1.79825852054569172862e+09,'batch_1');
CREATE TABLE texts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "texts" VALUES('d8fb3b4caa5db2f690c3d6eefb0cdb6e','문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 문서 ');
COMMIT;
