print('1.0', file=open('seen', 'a'))
