"""A server's folders in an object store. All other code works on local folders, which are copies of these.

bucket, blobs, listing    the objects, the files in them, and which files a folder has
store                     folders as a whole: SQL has their listings, and a push replaces one
cache, working_copy       this machine's copies: one to read, and one of its own for each writer
server_files              what only the server has, sent when a job asks for it
storage                   what the API and the workers call, with a store or without
"""
