"""The compiled part of densefold. Nothing here is public."""



def version() -> str: ...
